"""The web app. The server knows who asks and what they may do, and a worker process makes each page."""

"""A real SMTP server on loopback."""

from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from support.bucket import free_port

SECRET = "hunter2secret"


class MailServer:
    def __init__(self):
        self.port, self.mails, self.is_full = free_port(), [], False
        self.url = f"mailto://127.0.0.1:{self.port}?from=scd2@example.org&to={SECRET}@example.org"

    async def handle_DATA(self, server, session, envelope):
        if self.is_full:
            return "452 No room"
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.mails.append((mail["Subject"], " ".join(mail.get_body(["plain"]).get_content().split())))
        return "250 OK"


@contextmanager
def mail_server():
    server = MailServer()
    controller = Controller(server, hostname="127.0.0.1", port=server.port)
    controller.start()
    try:
        yield server
    finally:
        controller.stop()

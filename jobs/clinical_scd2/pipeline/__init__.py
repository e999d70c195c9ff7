"""The job: intake, the seven stages and the questions asked of a history."""

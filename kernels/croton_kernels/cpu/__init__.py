"""The CPU back end: schedules, vector code, and a team of threads to run it."""

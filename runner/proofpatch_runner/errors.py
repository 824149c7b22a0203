"""The one exception that is written for people."""


class Blocked(Exception):
    """The work cannot go on. The message says what happened and what to do about it."""

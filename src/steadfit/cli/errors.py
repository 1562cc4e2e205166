"""The error that the command shows as a message, without a traceback."""


class InputError(Exception):
    """Something that the user can put right. The message says what, and how."""

"""The errors that a study raises."""


class OzoneError(Exception):
    """A study cannot go on. The message names the cause and what to do."""


class SettingsError(OzoneError, ValueError):
    """A setting or an argument is outside what a study accepts."""

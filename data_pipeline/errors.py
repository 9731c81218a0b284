"""What can go wrong that a user can mend. Every message names the cause and what to do."""


class OzoneError(Exception):
    """A study cannot go on. The message names the cause and what to do."""


class DataError(OzoneError):
    """Base of every error that a user's files, addresses or settings can cause."""


class SettingsError(DataError, ValueError):
    """A setting or an argument is not usable."""


class FileError(DataError, ValueError):
    """A file is missing, damaged, ambiguous or past a limit."""


class UnknownFileError(FileError):
    """A file is not any kind of table that can be read."""


class CoverageError(DataError):
    """The files are sound but do not hold the dates, places or variables needed."""


class DownloadError(DataError):
    """A file could not be fetched."""

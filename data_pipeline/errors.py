"""What can go wrong with inputs. Every message names the cause and what to do."""


class DataError(Exception):
    """Base of every error that a user's files, addresses or settings can cause."""


class SettingError(DataError, ValueError):
    """A pollutant, season, source or option is not usable."""


class FileError(DataError, ValueError):
    """A file is missing, damaged, ambiguous or past a limit."""


class UnknownFileError(FileError):
    """A file is not any kind of table that can be read."""


class CoverageError(DataError):
    """The files are sound but do not hold the dates, places or variables needed."""


class DownloadError(DataError):
    """A file could not be fetched."""

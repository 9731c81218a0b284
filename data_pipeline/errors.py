"""What can go wrong that a user can mend. Every message names the cause and what to do."""


class OzoneError(Exception):
    """A study cannot go on. The message names the cause and what to do.

    Parameters
    ----------
    cause : str
        What is wrong. It may also say what to do.
    advice : str, optional
        What to do, where a caller may have other advice to give in its place.

    Examples
    --------
    >>> error = OzoneError("a.csv is empty.", "Save it again.")
    >>> str(error), error.cause
    ('a.csv is empty. Save it again.', 'a.csv is empty.')
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".rstrip())
        self.cause = cause


class DataError(OzoneError):
    """Base of every error that a user's files, addresses or settings can cause.

    Its parameters are those of `OzoneError`.

    Examples
    --------
    >>> import ozone
    >>> try:
    ...     ozone.read_monitors("nowhere.csv")
    ... except ozone.DataError as error:
    ...     print(error)
    There is no file or folder 'nowhere.csv'. Check the path.
    """


class SettingsError(DataError, ValueError):
    """A setting or an argument is not usable."""


class FileError(DataError, ValueError):
    """A file is missing, damaged, ambiguous or past a limit."""


class DamagedFileError(FileError):
    """A file is cut short or corrupt, so another copy of it may be sound."""


class UnknownFileError(FileError):
    """A file is not any kind of table that can be read."""


class CoverageError(DataError):
    """The files are sound but do not hold the dates, places or variables needed."""


class DownloadError(DataError):
    """A file could not be fetched."""

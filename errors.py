"""Faults in a user's input. The command line prints these as one line, without a traceback."""


class CamoloopError(Exception):
    """Base of every error that a user can mend."""


class SettingError(CamoloopError, ValueError):
    """A key or a value is not valid."""


class InputFileError(CamoloopError):
    """A file is missing, damaged, too large or of the wrong kind."""


class NoSuchSplitError(InputFileError):
    """A data set lacks the split that was asked for."""


class MisalignedDataError(InputFileError):
    """Recorded frames do not line up with the mesh that should repaint them."""


class WeightsUnavailableError(CamoloopError):
    """A detector's weights cannot be found, fetched or safely opened."""


class MissingExtraError(CamoloopError, ImportError):
    """An optional library is not installed."""


class RunFolderError(CamoloopError):
    """A run folder cannot be written, or holds the files of another run."""


class DivergedError(CamoloopError):
    """An optimisation reached a value that is not finite."""


def first_line(error: BaseException) -> str:
    """The gist of another library's error, to quote in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)

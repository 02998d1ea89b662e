"""What `cobaya-install` calls, for the data sets that must be downloaded."""

from typing import ClassVar

from cobaya.log import get_logger

from cobaya_cmemu.errors import InputError
from cobaya_cmemu.io.downloads import Download


class Installable:
    """A mix-in that gives a likelihood Cobaya's installer.

    Cobaya tells an installer nothing of the entry's options. So a data set's own class fetches its
    files, and a general class fetches those of all its data sets. One that is out of reach must not
    keep a user from the others, so it is then passed over.
    """

    _out_of_reach: ClassVar[set[str]] = set()

    @classmethod
    def all_downloads(cls) -> list[Download]:
        """Return every download that a likelihood of this class could need."""
        raise NotImplementedError

    @classmethod
    def is_installed(cls, path: str, data: bool = True, **_: object) -> bool:
        """Tell Cobaya whether the files below the packages `path` are there and whole."""
        reachable = [each for each in cls.all_downloads() if each.folder not in cls._out_of_reach]
        needed = reachable or cls.all_downloads()
        try:
            return not data or all(each.locate(each.below(path)) for each in needed)
        except InputError:
            return False

    @classmethod
    def install(cls, path: str, data: bool = True, **_: object) -> bool:
        """Fetch the files into the packages `path`, and tell Cobaya whether that worked."""
        for each in cls.all_downloads() if data else ():
            try:
                each.fetch(each.below(path))
                cls._out_of_reach.discard(each.folder)
            except InputError as error:
                get_logger(cls.__name__).error("%s", error)
                cls._out_of_reach.add(each.folder)
        return cls.is_installed(path, data)

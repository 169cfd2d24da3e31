"""The installer runs this as `add FOLDER` or `remove FOLDER`. Everything else in the user's PATH stays as it is.

NSIS cannot do it safely: it cuts every text off at 1,024 characters.
"""

import ntpath
import sys


def with_folder(path: str, folder: str) -> str:
    """At the end, where it hides no other program."""
    if any(_is_same(ntpath.expandvars(entry), folder) for entry in path.split(";")):
        return path
    return f"{path}{folder};" if path.endswith(";") else f"{path};{folder}" if path else folder


def without_folder(path: str, folder: str) -> str:
    return ";".join(entry for entry in path.split(";") if not _is_same(entry, folder))


def _is_same(entry: str, folder: str) -> bool:
    return ntpath.normcase(entry.strip('"')).rstrip("\\") == ntpath.normcase(folder)


def main(action: str, folder: str) -> None:
    assert sys.platform == "win32"
    import winreg

    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            before, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            before, kind = "", winreg.REG_EXPAND_SZ
        after = {"add": with_folder, "remove": without_folder}[action](before, folder)
        if after and after != before:
            winreg.SetValueEx(key, "Path", 0, kind, after)
        elif after != before:
            winreg.DeleteValue(key, "Path")


if __name__ == "__main__":
    main(*sys.argv[1:])

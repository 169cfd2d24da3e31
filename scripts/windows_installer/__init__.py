"""The parts of `scripts/build_installer.py`. The files in `shipped/` run on the user's PC."""

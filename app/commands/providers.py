from .options import AsJson


def command(as_json: AsJson = False) -> None:
    """List what can be used here; for the rest, why not and how to get it."""
    import json
    from dataclasses import asdict

    from ...runtime.availability import list_providers
    from ..terminal.progress import TerminalProgress
    from ..terminal.providers import print_providers

    with TerminalProgress() as progress:
        progress.progress("Starting each provider")
        statuses = list_providers()
    if as_json:
        print(json.dumps({"providers": [asdict(status) for status in statuses]}))
    else:
        print_providers(statuses)

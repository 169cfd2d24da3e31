import typer

command = typer.Typer()


@command.command()
def add(name: str, python: str = typer.Option("", "--python")) -> None:
    from ...runtime.adoption import adopt_runtime

    adopt_runtime(name, python)


@command.command("list")
def list_() -> None:
    pass

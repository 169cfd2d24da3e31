"""What a worker can be asked to do: one file each, with `run(host, **arguments)` returning JSON-able data."""

"""One file for each subcommand. `cli.py` lists them."""

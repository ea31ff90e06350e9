"""`python -m jaxnoise` is the `jaxnoise` command."""

from jaxnoise.cli import main

if __name__ == "__main__":
    main()

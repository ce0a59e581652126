"""`python -m loanscore_app.cli` is `loanscore`."""

from loanscore_app.cli.main import main

if __name__ == "__main__":
    main()

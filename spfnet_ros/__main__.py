"""`python -m spfnet_ros` is `spfnet`."""

from spfnet_ros.cli.main import main

if __name__ == "__main__":
    main()

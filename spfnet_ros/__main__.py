"""`python -m spfnet_ros` is `spfnet`."""

from spfnet_ros.cli.entry import main

if __name__ == "__main__":
    main()

from unskew.cli.app import main

main()

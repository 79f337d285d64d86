from marketplace.cli.main import main

main()

from cerne.cli import main

main()

from cerne.doors.cli import main

main()

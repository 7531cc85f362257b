"""What a careful user would write in place of each command. Each runs as a process of its own."""

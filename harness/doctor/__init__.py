"""What is wrong with a testbed, and the commands that fix it."""

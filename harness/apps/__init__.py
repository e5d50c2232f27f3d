"""`nictune run`: the apps, and how they are deployed."""

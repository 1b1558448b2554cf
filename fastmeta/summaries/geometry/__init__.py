"""How the rows and the classes lie in the space of the attributes."""

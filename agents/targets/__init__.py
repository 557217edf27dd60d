"""The parts that change what Q is moved towards."""

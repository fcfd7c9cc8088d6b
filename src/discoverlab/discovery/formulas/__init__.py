"""Laws that agents write as formulas, in the keys of a world file. They run on the engine."""

"""A package, so that it comes before the `tests` that comes with Crafter's opensimplex."""

"""Neighbouring challenges. They build on the core, and the core imports none of them."""

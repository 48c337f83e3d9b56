"""Cost centres, and the dated rules that give them usage and seat fees. Reports join the rules at query time."""

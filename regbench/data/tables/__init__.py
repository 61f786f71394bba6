"""Tables as people save them, turned into inputs and a target."""

"""Step one: each finder gives the places in a text that name a person or a group."""

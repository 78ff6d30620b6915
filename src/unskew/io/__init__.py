"""Users' files, however they were saved. What is ambiguous is refused, and never guessed."""

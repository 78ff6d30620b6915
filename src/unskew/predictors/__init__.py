"""Every kind of model behind one interface: an output for each input."""

"""From outputs to measures with intervals. No torch is needed here."""

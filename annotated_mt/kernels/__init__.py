"""The fast twins of the plain code, and every choice that depends on the device."""

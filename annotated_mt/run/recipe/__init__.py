"""The rules that choose the settings of a run, and the speed that they rest on."""

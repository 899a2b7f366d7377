"""The build puts each operator's functions.py here, under the name of its folder."""

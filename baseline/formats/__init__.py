"""Files that others read and write too: tables, protocols, score files and HDF5."""

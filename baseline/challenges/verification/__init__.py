"""Still-image verification on FRGC, GBU and PaSC: the first challenge of IJCB 2017."""

"""One pure function for each cause. Within a module, an earlier rule outranks a later one."""

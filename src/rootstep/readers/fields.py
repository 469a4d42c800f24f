from rootstep.model.fields import as_bool, as_dict, as_float, as_int, as_list, as_str, as_time, dig

__all__ = ["as_bool", "as_dict", "as_float", "as_int", "as_list", "as_str", "as_time", "dig"]

"""What the device supports: the one list that clang compiles for and the device advertises."""

LANGUAGES = ("CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0")
CXX_LANGUAGES = {"CLC++": "CL2.0", "CLC++1.0": "CL2.0", "CLC++2021": "CL3.0"}
"""The versions of C++ for OpenCL, each with the OpenCL C that it extends."""
DEFAULT_LANGUAGE = "CL1.2"

EXTENSIONS = (
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_srgb_image_writes",
    "cl_khr_subgroups",
)
"""The extensions of the language. Those of the API alone, such as cl_khr_icd, are the device's."""

HINT_EXTENSIONS = ("cl_nv_compiler_options", "cl_nv_pragma_unroll")
"""They only guide a vendor's optimiser, and clscope accepts what they add. An imitated device that
has them keeps them."""

FEATURES = (
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
)
"""The optional features of OpenCL C 3.0."""

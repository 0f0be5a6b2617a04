"""Every OpenCL entry point, in the order of the loader's dispatch table.

A parameter is `TYPE name`. The types are:

    u32 i32 u64     numbers
    ptr             an address in the program, which the device may ask the shim to read or write
    context, ...    a handle of that kind
    u64[n<=3]       an array that is sent with the call, unless its count is past the bound
    WAIT            the three parameters that end an enqueue: count, wait list and new event
    INFO            the four that end a query: name, size, value and size returned
    STATUS          `errcode_ret`

After the parameters, `-> ptr` or `-> handle` is the result where that is not a status. A mark then
says which shortcut the device may permit the shim to take:

    repeatable      it can be sent without waiting
    setter          repeatable, and only stores a value under its first two arguments, so an
                    immediate repeat need not be sent
    launch          repeatable, and its first three arrays are an offset, a global and a local size
    +1 -1           repeatable, and this is the change to its handle's reference count
    wait            it has nothing to do when no command is unfinished
    read write      it copies between a buffer and the host, as `clEnqueueReadBuffer` does
    copy fill       repeatable for any range that lies inside its buffers
    status times    a query for what the fast path knows of an event

Every other query can be answered by the shim, if the device has said that its value is constant.

`-` is a slot that only Windows uses. A name without parameters is implemented in the shim itself.
"""

ENTRY_POINTS = """
clGetPlatformIDs(u32 num_entries, ptr platforms, ptr num_platforms)
clGetPlatformInfo(ptr platform, INFO)
clGetDeviceIDs(ptr platform, u64 device_type, u32 num_entries, ptr devices, ptr num_devices)
clGetDeviceInfo(device device, INFO)
clCreateContext(ptr properties, u32 num_devices, ptr devices, ptr pfn_notify, ptr user_data,
    STATUS) -> handle
clCreateContextFromType(ptr properties, u64 device_type, ptr pfn_notify, ptr user_data, STATUS)
    -> handle
clRetainContext(context context) +1
clReleaseContext(context context) -1
clGetContextInfo(context context, INFO)
clCreateCommandQueue(context context, device device, u64 properties, STATUS) -> handle
clRetainCommandQueue(queue command_queue) +1
clReleaseCommandQueue(queue command_queue) -1
clGetCommandQueueInfo(queue command_queue, INFO)
clSetCommandQueueProperty(queue command_queue, u64 properties, u32 enable, ptr old_properties)
clCreateBuffer(context context, u64 flags, u64 size, ptr host_ptr, STATUS) -> handle
clCreateImage2D(context context, u64 flags, u32[2] image_format, u64 width, u64 height,
    u64 row_pitch, ptr host_ptr, STATUS) -> handle
clCreateImage3D(context context, u64 flags, u32[2] image_format, u64 width, u64 height, u64 depth,
    u64 row_pitch, u64 slice_pitch, ptr host_ptr, STATUS) -> handle
clRetainMemObject(memory memobj) +1
clReleaseMemObject(memory memobj) -1
clGetSupportedImageFormats(context context, u64 flags, u32 image_type, u32 num_entries,
    ptr image_formats, ptr num_image_formats)
clGetMemObjectInfo(memory memobj, INFO)
clGetImageInfo(image image, INFO)
clCreateSampler(context context, u32 normalized_coords, u32 addressing_mode, u32 filter_mode,
    STATUS) -> handle
clRetainSampler(sampler sampler) +1
clReleaseSampler(sampler sampler) -1
clGetSamplerInfo(sampler sampler, INFO)
clCreateProgramWithSource(context context, u32 count, ptr strings, ptr lengths, STATUS) -> handle
clCreateProgramWithBinary(context context, u32 num_devices, ptr device_list, ptr lengths,
    ptr binaries, ptr binary_status, STATUS) -> handle
clRetainProgram(program program) +1
clReleaseProgram(program program) -1
clBuildProgram(program program, u32 num_devices, ptr device_list, ptr options, ptr pfn_notify,
    ptr user_data)
clUnloadCompiler()
clGetProgramInfo(program program, INFO)
clGetProgramBuildInfo(program program, device device, INFO)
clCreateKernel(program program, ptr kernel_name, STATUS) -> handle
clCreateKernelsInProgram(program program, u32 num_kernels, ptr kernels, ptr num_kernels_ret)
clRetainKernel(kernel kernel) +1
clReleaseKernel(kernel kernel) -1
clSetKernelArg(kernel kernel, u32 arg_index, u64 arg_size, u8[arg_size<=4096] arg_value) setter
clGetKernelInfo(kernel kernel, INFO)
clGetKernelWorkGroupInfo(kernel kernel, ptr device, INFO)
clWaitForEvents(u32 num_events, u64[num_events<=1048576] event_list) wait
clGetEventInfo(event event, INFO) status
clRetainEvent(event event) +1
clReleaseEvent(event event) -1
clGetEventProfilingInfo(event event, INFO) times
clFlush(queue command_queue) repeatable
clFinish(queue command_queue) wait
clEnqueueReadBuffer(queue command_queue, buffer buffer, u32 blocking_read, u64 offset, u64 size,
    ptr ptr, WAIT) read
clEnqueueWriteBuffer(queue command_queue, buffer buffer, u32 blocking_write, u64 offset, u64 size,
    ptr ptr, WAIT) write
clEnqueueCopyBuffer(queue command_queue, buffer src_buffer, buffer dst_buffer, u64 src_offset,
    u64 dst_offset, u64 size, WAIT) copy
clEnqueueReadImage(queue command_queue, image image, u32 blocking_read, u64[3] origin,
    u64[3] region, u64 row_pitch, u64 slice_pitch, ptr ptr, WAIT)
clEnqueueWriteImage(queue command_queue, image image, u32 blocking_write, u64[3] origin,
    u64[3] region, u64 input_row_pitch, u64 input_slice_pitch, ptr ptr, WAIT)
clEnqueueCopyImage(queue command_queue, image src_image, image dst_image, u64[3] src_origin,
    u64[3] dst_origin, u64[3] region, WAIT)
clEnqueueCopyImageToBuffer(queue command_queue, image src_image, buffer dst_buffer,
    u64[3] src_origin, u64[3] region, u64 dst_offset, WAIT)
clEnqueueCopyBufferToImage(queue command_queue, buffer src_buffer, image dst_image, u64 src_offset,
    u64[3] dst_origin, u64[3] region, WAIT)
clEnqueueMapBuffer(queue command_queue, buffer buffer, u32 blocking_map, u64 map_flags, u64 offset,
    u64 size, WAIT, STATUS) -> ptr
clEnqueueMapImage(queue command_queue, image image, u32 blocking_map, u64 map_flags, u64[3] origin,
    u64[3] region, ptr image_row_pitch, ptr image_slice_pitch, WAIT, STATUS) -> ptr
clEnqueueUnmapMemObject(queue command_queue, memory memobj, ptr mapped_ptr, WAIT)
clEnqueueNDRangeKernel(queue command_queue, kernel kernel, u32 work_dim,
    u64[work_dim<=3] global_work_offset, u64[work_dim<=3] global_work_size,
    u64[work_dim<=3] local_work_size, WAIT) launch
clEnqueueTask(queue command_queue, kernel kernel, WAIT) repeatable
clEnqueueNativeKernel(queue command_queue, ptr user_func, ptr args, u64 cb_args,
    u32 num_mem_objects, ptr mem_list, ptr args_mem_loc, WAIT)
clEnqueueMarker(queue command_queue, ptr event)
clEnqueueWaitForEvents(queue command_queue, u32 num_events, u64[num_events<=1048576] event_list)
clEnqueueBarrier(queue command_queue)
clGetExtensionFunctionAddress
clCreateFromGLBuffer(context context, u64 flags, u32 bufobj, STATUS) -> handle
clCreateFromGLTexture2D(context context, u64 flags, u32 target, i32 miplevel, u32 texture, STATUS)
    -> handle
clCreateFromGLTexture3D(context context, u64 flags, u32 target, i32 miplevel, u32 texture, STATUS)
    -> handle
clCreateFromGLRenderbuffer(context context, u64 flags, u32 renderbuffer, STATUS) -> handle
clGetGLObjectInfo(memory memobj, ptr gl_object_type, ptr gl_object_name)
clGetGLTextureInfo(memory memobj, INFO)
clEnqueueAcquireGLObjects(queue command_queue, u32 num_objects, ptr mem_objects, WAIT)
clEnqueueReleaseGLObjects(queue command_queue, u32 num_objects, ptr mem_objects, WAIT)
clGetGLContextInfoKHR(ptr properties, INFO)
- - - - - -
clSetEventCallback(event event, i32 command_exec_callback_type, ptr pfn_notify, ptr user_data)
clCreateSubBuffer(buffer buffer, u64 flags, u32 buffer_create_type, ptr buffer_create_info, STATUS)
    -> handle
clSetMemObjectDestructorCallback(memory memobj, ptr pfn_notify, ptr user_data)
clCreateUserEvent(context context, STATUS) -> handle
clSetUserEventStatus(event event, i32 execution_status)
clEnqueueReadBufferRect(queue command_queue, buffer buffer, u32 blocking_read,
    u64[3] buffer_origin, u64[3] host_origin, u64[3] region, u64 buffer_row_pitch,
    u64 buffer_slice_pitch, u64 host_row_pitch, u64 host_slice_pitch, ptr ptr, WAIT)
clEnqueueWriteBufferRect(queue command_queue, buffer buffer, u32 blocking_write,
    u64[3] buffer_origin, u64[3] host_origin, u64[3] region, u64 buffer_row_pitch,
    u64 buffer_slice_pitch, u64 host_row_pitch, u64 host_slice_pitch, ptr ptr, WAIT)
clEnqueueCopyBufferRect(queue command_queue, buffer src_buffer, buffer dst_buffer,
    u64[3] src_origin, u64[3] dst_origin, u64[3] region, u64 src_row_pitch, u64 src_slice_pitch,
    u64 dst_row_pitch, u64 dst_slice_pitch, WAIT)
clCreateSubDevicesEXT(device in_device, ptr properties, u32 num_entries, ptr out_devices,
    ptr num_devices)
clRetainDeviceEXT(device device)
clReleaseDeviceEXT(device device)
clCreateEventFromGLsyncKHR(context context, ptr sync, STATUS) -> handle
clCreateSubDevices(device in_device, ptr properties, u32 num_devices, ptr out_devices,
    ptr num_devices_ret)
clRetainDevice(device device)
clReleaseDevice(device device)
clCreateImage(context context, u64 flags, u32[2] image_format, ptr image_desc, ptr host_ptr,
    STATUS) -> handle
clCreateProgramWithBuiltInKernels(context context, u32 num_devices, ptr device_list,
    ptr kernel_names, STATUS) -> handle
clCompileProgram(program program, u32 num_devices, ptr device_list, ptr options,
    u32 num_input_headers, ptr input_headers, ptr header_include_names, ptr pfn_notify,
    ptr user_data)
clLinkProgram(context context, u32 num_devices, ptr device_list, ptr options,
    u32 num_input_programs, ptr input_programs, ptr pfn_notify, ptr user_data, STATUS) -> handle
clUnloadPlatformCompiler(platform platform)
clGetKernelArgInfo(kernel kernel, u32 arg_index, INFO)
clEnqueueFillBuffer(queue command_queue, buffer buffer, u8[pattern_size<=128] pattern,
    u64 pattern_size, u64 offset, u64 size, WAIT) fill
clEnqueueFillImage(queue command_queue, image image, ptr fill_color, u64[3] origin, u64[3] region,
    WAIT)
clEnqueueMigrateMemObjects(queue command_queue, u32 num_mem_objects, ptr mem_objects, u64 flags,
    WAIT)
clEnqueueMarkerWithWaitList(queue command_queue, WAIT) repeatable
clEnqueueBarrierWithWaitList(queue command_queue, WAIT) repeatable
clGetExtensionFunctionAddressForPlatform
clCreateFromGLTexture(context context, u64 flags, u32 target, i32 miplevel, u32 texture, STATUS)
    -> handle
- - - - - - - - - -
clCreateFromEGLImageKHR(context context, ptr display, ptr image, u64 flags, ptr properties, STATUS)
    -> handle
clEnqueueAcquireEGLObjectsKHR(queue command_queue, u32 num_objects, ptr mem_objects, WAIT)
clEnqueueReleaseEGLObjectsKHR(queue command_queue, u32 num_objects, ptr mem_objects, WAIT)
clCreateEventFromEGLSyncKHR(context context, ptr sync, ptr display, STATUS) -> handle
clCreateCommandQueueWithProperties(context context, device device, ptr properties, STATUS)
    -> handle
clCreatePipe(context context, u64 flags, u32 pipe_packet_size, u32 pipe_max_packets,
    ptr properties, STATUS) -> handle
clGetPipeInfo(ptr pipe, INFO)
clSVMAlloc(context context, u64 flags, u64 size, u32 alignment) -> ptr
clSVMFree(context context, ptr svm_pointer)
clEnqueueSVMFree(queue command_queue, u32 num_svm_pointers, ptr svm_pointers, ptr pfn_free_func,
    ptr user_data, WAIT)
clEnqueueSVMMemcpy(queue command_queue, u32 blocking_copy, ptr dst_ptr, ptr src_ptr, u64 size,
    WAIT)
clEnqueueSVMMemFill(queue command_queue, ptr svm_ptr, u8[pattern_size<=128] pattern,
    u64 pattern_size, u64 size, WAIT)
clEnqueueSVMMap(queue command_queue, u32 blocking_map, u64 flags, ptr svm_ptr, u64 size, WAIT)
clEnqueueSVMUnmap(queue command_queue, ptr svm_ptr, WAIT)
clCreateSamplerWithProperties(context context, ptr sampler_properties, STATUS) -> handle
clSetKernelArgSVMPointer(kernel kernel, u32 arg_index, ptr arg_value) setter
clSetKernelExecInfo(kernel kernel, u32 param_name, u64 param_value_size, ptr param_value)
clGetKernelSubGroupInfoKHR(kernel kernel, ptr device, u32 param_name, u64 input_value_size,
    ptr input_value, u64 param_value_size, ptr param_value, ptr param_value_size_ret)
clCloneKernel(kernel source_kernel, STATUS) -> handle
clCreateProgramWithIL(context context, ptr il, u64 length, STATUS) -> handle
clEnqueueSVMMigrateMem(queue command_queue, u32 num_svm_pointers, ptr svm_pointers, ptr sizes,
    u64 flags, WAIT)
clGetDeviceAndHostTimer(device device, ptr device_timestamp, ptr host_timestamp)
clGetHostTimer(device device, ptr host_timestamp)
clGetKernelSubGroupInfo(kernel kernel, ptr device, u32 param_name, u64 input_value_size,
    ptr input_value, u64 param_value_size, ptr param_value, ptr param_value_size_ret)
clSetDefaultDeviceCommandQueue(context context, device device, ptr command_queue)
clSetProgramReleaseCallback(program program, ptr pfn_notify, ptr user_data)
clSetProgramSpecializationConstant(program program, u32 spec_id, u64 spec_size, ptr spec_value)
clCreateBufferWithProperties(context context, ptr properties, u64 flags, u64 size, ptr host_ptr,
    STATUS) -> handle
clCreateImageWithProperties(context context, ptr properties, u64 flags, u32[2] image_format,
    ptr image_desc, ptr host_ptr, STATUS) -> handle
clSetContextDestructorCallback(context context, ptr pfn_notify, ptr user_data)
clGetKernelSuggestedLocalWorkSize(queue command_queue, kernel kernel, u32 work_dim,
    u64[work_dim<=3] global_work_offset, u64[work_dim<=3] global_work_size,
    ptr suggested_local_work_size)
"""

# These have no slot of their own. A program asks for those of extensions by name.
# `clUnknownFunction` fills every slot that the table above leaves open. By `clscopeNotice`, the
# shim tells of what it has seen the program do: see `protocol.NOTICE_CHANGED` and those after it.
OTHER_ENTRY_POINTS = """
clGetKernelSuggestedLocalWorkSizeKHR(queue command_queue, kernel kernel, u32 work_dim,
    u64[work_dim<=3] global_work_offset, u64[work_dim<=3] global_work_size,
    ptr suggested_local_work_size)
clCreateProgramWithILKHR(context context, ptr il, u64 length, STATUS) -> handle
clHostMemAllocINTEL(context context, ptr properties, u64 size, u32 alignment, STATUS) -> ptr
clDeviceMemAllocINTEL(context context, device device, ptr properties, u64 size, u32 alignment,
    STATUS) -> ptr
clSharedMemAllocINTEL(context context, ptr device, ptr properties, u64 size, u32 alignment, STATUS)
    -> ptr
clMemFreeINTEL(context context, ptr ptr)
clMemBlockingFreeINTEL(context context, ptr ptr)
clGetMemAllocInfoINTEL(context context, ptr ptr, u32 param_name, u64 param_value_size,
    ptr param_value, ptr param_value_size_ret)
clSetKernelArgMemPointerINTEL(kernel kernel, u32 arg_index, ptr arg_value) setter
clEnqueueMemcpyINTEL(queue command_queue, u32 blocking, ptr dst_ptr, ptr src_ptr, u64 size, WAIT)
clEnqueueMemFillINTEL(queue command_queue, ptr dst_ptr, u8[pattern_size<=128] pattern,
    u64 pattern_size, u64 size, WAIT)
clEnqueueMemsetINTEL(queue command_queue, ptr dst_ptr, i32 value, u64 size, WAIT)
clEnqueueMigrateMemINTEL(queue command_queue, ptr ptr, u64 size, u64 flags, WAIT)
clEnqueueMemAdviseINTEL(queue command_queue, ptr ptr, u64 size, u32 advice, WAIT)
clUnknownFunction()
clscopeNotice(u32 what, u32 reason, u32 call, u64 origin, u64 id, u64 offset, u64 size,
    u64 text_size, u8[text_size<=4096] text)
"""

/*
 * The virtual GPU's side of contract/assembler.h. A module is sent off as it is loaded, and the
 * program goes on. The answers are collected when a kernel is first wanted, or when the judge asks.
 */
#ifndef KERNVET_VGPU_DEVICE_ASSEMBLY_H
#define KERNVET_VGPU_DEVICE_ASSEMBLY_H

#include "contract/assembler.h"
#include "vgpu/device/device.h"

/* Starts on the oldest module that has no answer, unless one is on its way. */
void assembly_start(Device *device);

/* Awaits every module's answer. False, with the device at fault, if one is refused or lost. */
bool assembly_finish(Device *device);

/* Whether ptxas refuses a module that is not loaded. That is held against nobody. */
bool assembly_refuses(Device *device, const LoadedModule *module);

#endif

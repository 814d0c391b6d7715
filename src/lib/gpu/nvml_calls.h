/* The NVML functions that Berth calls, each without its "nvml". A plain name would get an older layout.
 * The lists of processes are version 2, since 535 drivers before 535.104 fill in a larger record for version 3. */
#pragma once

// clang-format off
#define NVML_CALLS(X)                                                                                                  \
    X(Init_v2, void)                                                                                                   \
    X(Shutdown, void)                                                                                                  \
    X(EventSetCreate, nvmlEventSet_t *)                                                                                \
    X(EventSetFree, nvmlEventSet_t)                                                                                    \
    X(EventSetWait_v2, nvmlEventSet_t, nvmlEventData_t *, unsigned)                                                    \
    X(DeviceGetCount_v2, unsigned *)                                                                                   \
    X(DeviceGetHandleByIndex_v2, unsigned, nvmlDevice_t *)                                                             \
    X(DeviceGetUUID, nvmlDevice_t, char *, unsigned)                                                                   \
    X(DeviceGetName, nvmlDevice_t, char *, unsigned)                                                                   \
    X(DeviceGetMinorNumber, nvmlDevice_t, unsigned *)                                                                  \
    X(DeviceGetPciInfo_v3, nvmlDevice_t, nvmlPciInfo_t *)                                                              \
    X(DeviceGetMemoryInfo, nvmlDevice_t, nvmlMemory_t *)                                                               \
    X(DeviceGetMemoryInfo_v2, nvmlDevice_t, nvmlMemory_v2_t *)                                                         \
    X(DeviceGetCpuAffinity, nvmlDevice_t, unsigned, unsigned long *)                                                   \
    X(DeviceGetNvLinkState, nvmlDevice_t, unsigned, nvmlEnableState_t *)                                               \
    X(DeviceGetNvLinkRemoteDeviceType, nvmlDevice_t, unsigned, nvmlIntNvLinkDeviceType_t *)                            \
    X(DeviceGetNvLinkRemotePciInfo_v2, nvmlDevice_t, unsigned, nvmlPciInfo_t *)                                        \
    X(DeviceGetTopologyCommonAncestor, nvmlDevice_t, nvmlDevice_t, nvmlGpuTopologyLevel_t *)                           \
    X(DeviceGetComputeMode, nvmlDevice_t, nvmlComputeMode_t *)                                                         \
    X(DeviceGetMigMode, nvmlDevice_t, unsigned *, unsigned *)                                                          \
    X(DeviceGetMaxMigDeviceCount, nvmlDevice_t, unsigned *)                                                            \
    X(DeviceGetMigDeviceHandleByIndex, nvmlDevice_t, unsigned, nvmlDevice_t *)                                         \
    X(DeviceGetGpuInstanceId, nvmlDevice_t, unsigned *)                                                                \
    X(DeviceGetComputeInstanceId, nvmlDevice_t, unsigned *)                                                            \
    X(DeviceGetSupportedEventTypes, nvmlDevice_t, unsigned long long *)                                                \
    X(DeviceRegisterEvents, nvmlDevice_t, unsigned long long, nvmlEventSet_t)                                          \
    X(DeviceGetUtilizationRates, nvmlDevice_t, nvmlUtilization_t *)                                                    \
    X(DeviceGetClockInfo, nvmlDevice_t, nvmlClockType_t, unsigned *)                                                   \
    X(DeviceGetPowerUsage, nvmlDevice_t, unsigned *)                                                                   \
    X(DeviceGetTotalEnergyConsumption, nvmlDevice_t, unsigned long long *)                                             \
    X(DeviceGetTotalEccErrors, nvmlDevice_t, nvmlMemoryErrorType_t, nvmlEccCounterType_t, unsigned long long *)        \
    X(DeviceGetRemappedRows, nvmlDevice_t, unsigned *, unsigned *, unsigned *, unsigned *)                             \
    X(DeviceGetFieldValues, nvmlDevice_t, int, nvmlFieldValue_t *)                                                     \
    X(DeviceGetComputeRunningProcesses_v2, nvmlDevice_t, unsigned *, nvmlProcessInfo_t *)                              \
    X(DeviceGetGraphicsRunningProcesses_v2, nvmlDevice_t, unsigned *, nvmlProcessInfo_t *)                             \
    X(DeviceGetMPSComputeRunningProcesses_v2, nvmlDevice_t, unsigned *, nvmlProcessInfo_t *)                           \
    X(DeviceGetProcessUtilization, nvmlDevice_t, nvmlProcessUtilizationSample_t *, unsigned *, unsigned long long)     \
    X(DeviceGetGpuFabricInfo, nvmlDevice_t, nvmlGpuFabricInfo_t *)                                                     \
    X(DeviceGetGpuFabricInfoV, nvmlDevice_t, nvmlGpuFabricInfoV_t *)                                                   \
    X(DeviceGetSupportedMemoryClocks, nvmlDevice_t, unsigned *, unsigned *)                                            \
    X(DeviceGetSupportedGraphicsClocks, nvmlDevice_t, unsigned, unsigned *, unsigned *)                                \
    X(DeviceSetGpuLockedClocks, nvmlDevice_t, unsigned, unsigned)                                                      \
    X(DeviceResetGpuLockedClocks, nvmlDevice_t)                                                                        \
    X(DeviceSetMemoryLockedClocks, nvmlDevice_t, unsigned, unsigned)                                                   \
    X(DeviceResetMemoryLockedClocks, nvmlDevice_t)                                                                     \
    X(DeviceGetApplicationsClock, nvmlDevice_t, nvmlClockType_t, unsigned *)                                           \
    X(DeviceGetDefaultApplicationsClock, nvmlDevice_t, nvmlClockType_t, unsigned *)                                    \
    X(DeviceResetApplicationsClocks, nvmlDevice_t)                                                                     \
    X(DeviceSetApplicationsClocks, nvmlDevice_t, unsigned, unsigned)                                                   \
    X(DeviceGetPowerManagementLimit, nvmlDevice_t, unsigned *)                                                         \
    X(DeviceGetPowerManagementLimitConstraints, nvmlDevice_t, unsigned *, unsigned *)                                  \
    X(DeviceSetPowerManagementLimit, nvmlDevice_t, unsigned)
// clang-format on

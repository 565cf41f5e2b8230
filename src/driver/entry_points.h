/*
 * Every CUDA entry point that weir calls, as X(name without "cu", ABI version).
 *
 * The version pins the signature: the table's field has the type PFN_cu<name>_v<version>, and the
 * loader asks the driver for exactly that version. Asking for a newer one can silently return a
 * function with other parameters. A suffix from "_" on tells two versions of one name apart.
 */
#ifndef WEIR_DRIVER_ENTRY_POINTS_H
#define WEIR_DRIVER_ENTRY_POINTS_H

#include "driver/graphics_entry_points.h"

/* Newer than the oldest Toolkit that builds weir. */
typedef CUresult (*PFN_cuFuncGetParamCount_v13020)(CUfunction function, size_t *count);

/* In every CUDA 12 driver. */
#define WEIR__REQUIRED_ENTRY_POINTS(X)                                                             \
    WEIR__REQUIRED_GRAPHICS_ENTRY_POINTS(X)                                                        \
    X(Init, 2000)                                                                                  \
    X(DriverGetVersion, 2020)                                                                      \
    X(GetErrorName, 6000)                                                                          \
    X(DeviceGet, 2000)                                                                             \
    X(DeviceGetCount, 2000)                                                                        \
    X(DeviceGetName, 2000)                                                                         \
    X(DeviceGetUuid, 11040)                                                                        \
    X(DeviceTotalMem, 3020)                                                                        \
    X(DeviceGetAttribute, 2000)                                                                    \
    X(DeviceGetTexture1DLinearMaxWidth, 11010)                                                     \
    X(DevicePrimaryCtxRetain, 7000)                                                                \
    X(DevicePrimaryCtxRelease, 11000)                                                              \
    X(DevicePrimaryCtxGetState, 7000)                                                              \
    X(CtxCreate, 11040)                                                                            \
    X(CtxDestroy, 4000)                                                                            \
    X(CtxPushCurrent, 4000)                                                                        \
    X(CtxPopCurrent, 4000)                                                                         \
    X(CtxGetCurrent, 4000)                                                                         \
    X(CtxGetDevice, 2000)                                                                          \
    X(CtxGetStreamPriorityRange, 5050)                                                             \
    X(StreamCreateWithPriority, 5050)                                                              \
    X(StreamGetCtx, 9020)                                                                          \
    X(StreamGetPriority, 5050)                                                                     \
    X(StreamDestroy, 4000)                                                                         \
    X(StreamQuery, 2000)                                                                           \
    X(StreamSynchronize, 2000)                                                                     \
    X(StreamWaitEvent, 3020)                                                                       \
    X(LaunchHostFunc, 10000)                                                                       \
    X(EventCreate, 2000)                                                                           \
    X(EventDestroy, 4000)                                                                          \
    X(EventRecordWithFlags, 11010)                                                                 \
    X(EventQuery, 2000)                                                                            \
    X(EventElapsedTime, 2000)                                                                      \
    X(MemAlloc, 3020)                                                                              \
    X(MemFree, 3020)                                                                               \
    X(MemHostAlloc, 2020)                                                                          \
    X(MemFreeHost, 2000)                                                                           \
    X(MemHostRegister, 6050)                                                                       \
    X(MemHostUnregister, 4000)                                                                     \
    X(MemPoolCreate, 11020)                                                                        \
    X(MemPoolDestroy, 11020)                                                                       \
    X(MemPoolSetAttribute, 11020)                                                                  \
    X(MemPoolGetAttribute, 11020)                                                                  \
    X(MemPoolTrimTo, 11020)                                                                        \
    X(MemAllocFromPoolAsync, 11020)                                                                \
    X(MemFreeAsync, 11020)                                                                         \
    X(PointerGetAttributes, 7000)                                                                  \
    X(MemcpyAsync, 4000)                                                                           \
    X(Memcpy3DAsync, 3020)                                                                         \
    X(MemsetD8Async, 3020)                                                                         \
    X(MemsetD16Async, 3020)                                                                        \
    X(MemsetD32Async, 3020)                                                                        \
    X(ModuleLoadData, 2000)                                                                        \
    X(ModuleLoad, 2000)                                                                            \
    X(ModuleUnload, 2000)                                                                          \
    X(ModuleGetFunction, 2000)                                                                     \
    X(FuncGetAttribute, 2020)                                                                      \
    X(LaunchKernel, 4000)                                                                          \
    X(ModuleGetGlobal, 3020)                                                                       \
    X(FuncSetAttribute, 9000)                                                                      \
    X(LaunchKernelEx, 11060)                                                                       \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050)                                             \
    X(OccupancyMaxPotentialClusterSize, 11070)                                                     \
    X(OccupancyMaxActiveClusters, 11070)                                                           \
    X(DeviceCanAccessPeer, 4000)                                                                   \
    X(MemPoolSetAccess, 11020)                                                                     \
    X(Array3DCreate, 3020)                                                                         \
    X(ArrayDestroy, 2000)                                                                          \
    X(MipmappedArrayCreate, 5000)                                                                  \
    X(MipmappedArrayGetLevel, 5000)                                                                \
    X(MipmappedArrayDestroy, 5000)                                                                 \
    X(TexObjectCreate, 5000)                                                                       \
    X(TexObjectDestroy, 5000)                                                                      \
    X(SurfObjectCreate, 5000)                                                                      \
    X(SurfObjectDestroy, 5000)                                                                     \
    X(ThreadExchangeStreamCaptureMode, 10010)                                                      \
    X(StreamBeginCapture, 10010)                                                                   \
    X(StreamEndCapture, 10000)                                                                     \
    X(StreamIsCapturing, 10000)                                                                    \
    X(StreamGetCaptureInfo, 11030)                                                                 \
    X(StreamUpdateCaptureDependencies, 11030)                                                      \
    X(GraphDestroy, 10000)                                                                         \
    X(GraphClone, 10000)                                                                           \
    X(GraphNodeFindInClone, 10000)                                                                 \
    X(GraphGetNodes, 10000)                                                                        \
    X(GraphGetEdges, 10000)                                                                        \
    X(GraphAddEmptyNode, 10000)                                                                    \
    X(GraphAddEventWaitNode, 11010)                                                                \
    X(GraphAddChildGraphNode, 10000)                                                               \
    X(GraphDestroyNode, 10000)                                                                     \
    X(GraphInstantiateWithFlags, 11040)                                                            \
    X(GraphLaunch, 10000)                                                                          \
    X(GraphExecUpdate, 12000)                                                                      \
    X(GraphExecKernelNodeSetParams, 12000)                                                         \
    X(GraphNodeSetEnabled, 11060)                                                                  \
    X(GraphExecDestroy, 10000)                                                                     \
    X(UserObjectCreate, 11030)                                                                     \
    X(UserObjectRelease, 11030)                                                                    \
    X(GraphRetainUserObject, 11030)

/* NULL in the table when the driver lacks them. Each use has a fallback or a named error. */
#define WEIR__OPTIONAL_ENTRY_POINTS(X)                                                             \
    WEIR__OPTIONAL_GRAPHICS_ENTRY_POINTS(X)                                                        \
    X(MemCreate, 10020)                                                                            \
    X(MemRelease, 10020)                                                                           \
    X(MemMapArrayAsync, 11010)                                                                     \
    X(ArrayGetMemoryRequirements, 11060)                                                           \
    X(MipmappedArrayGetMemoryRequirements, 11060)                                                  \
    X(StreamBatchMemOp, 11070)                                                                     \
    X(GraphAddNode, 12020)                                                                         \
    X(GraphGetEdges_v2, 12030)                                                                     \
    X(GraphConditionalHandleCreate, 12030)                                                         \
    X(StreamBeginCaptureToGraph, 12030)                                                            \
    X(FuncGetName, 12030)                                                                          \
    X(ModuleGetFunctionCount, 12040)                                                               \
    X(ModuleEnumerateFunctions, 12040)                                                             \
    X(FuncLoad, 12040)                                                                             \
    X(FuncGetParamInfo, 12040)                                                                     \
    X(DeviceGetDevResource, 12040)                                                                 \
    X(DevSmResourceSplitByCount, 12040)                                                            \
    X(DevResourceGenerateDesc, 12040)                                                              \
    X(GreenCtxCreate, 12040)                                                                       \
    X(GreenCtxDestroy, 12040)                                                                      \
    X(CtxFromGreenCtx, 12040)                                                                      \
    X(GreenCtxStreamCreate, 12050)                                                                 \
    X(FuncGetParamCount, 13020)

#define WEIR__ENTRY_POINTS(X) WEIR__REQUIRED_ENTRY_POINTS(X) WEIR__OPTIONAL_ENTRY_POINTS(X)

#endif

#include "nvjpeg.h"

#include <dlfcn.h>
#include <string.h>

static bool find(void *library, const char *name, void *out, problem *why) {
    void *function = dlsym(library, name);
    memcpy(out, (const void *)&function, sizeof function);
    return function || refuse(why, 500, "%s", dlerror());
}

#define FIND(library, name) find(library, #name, (void *)&out->name, why)

bool nvjpeg_load(nvjpeg *out, const char *device_name, problem *why) {
    if (strncmp(device_name, "cuda", 4) != 0)
        return refuse(why, 500, "it needs a GPU, and the device is %s", device_name);
    void *jpeg = dlopen("libnvjpeg.so.13", RTLD_NOW);
    if (!jpeg)
        jpeg = dlopen("libnvjpeg.so.12", RTLD_NOW);
    if (!jpeg)
        return refuse(why, 500, "neither libnvjpeg.so.13 nor libnvjpeg.so.12 can be loaded");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return refuse(why, 500, "%s", dlerror());
    return FIND(jpeg, nvjpegCreateExV2) && FIND(jpeg, nvjpegDestroy) &&
           FIND(jpeg, nvjpegEncoderStateCreate) && FIND(jpeg, nvjpegEncoderStateDestroy) &&
           FIND(jpeg, nvjpegEncoderParamsCreate) && FIND(jpeg, nvjpegEncoderParamsDestroy) &&
           FIND(jpeg, nvjpegEncoderParamsSetQuality) &&
           FIND(jpeg, nvjpegEncoderParamsSetOptimizedHuffman) &&
           FIND(jpeg, nvjpegEncoderParamsSetSamplingFactors) && FIND(jpeg, nvjpegEncodeImage) &&
           FIND(jpeg, nvjpegEncodeRetrieveBitstream) && FIND(driver, cuStreamSynchronize) &&
           FIND(driver, cuMemAlloc_v2) && FIND(driver, cuMemFree_v2) &&
           FIND(driver, cuMemAllocHost_v2) && FIND(driver, cuMemFreeHost);
}

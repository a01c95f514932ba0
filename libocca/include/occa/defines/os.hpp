#pragma once

#define OCCA_LINUX_OS 1
#define OCCA_MACOS_OS 2
#define OCCA_WINDOWS_OS 4
#define OCCA_WINUX_OS (OCCA_LINUX_OS | OCCA_WINDOWS_OS)

#ifndef OCCA_OS
#ifdef __APPLE__
#define OCCA_OS OCCA_MACOS_OS
#else
#define OCCA_OS OCCA_LINUX_OS
#endif
#endif

#define OCCA_USING_VS 0

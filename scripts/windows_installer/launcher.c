/* bin\onnxscope.exe for terminals and, with WINDOWED, bin\onnxscope-window.exe, which has no console.

Python runs inside this process. So the taskbar and Task Manager show our name and icon, and Ctrl+C, the standard
streams and the exit status need no passing on. There is no C library, which Zig would take minutes to build. */

#include <windows.h>

#define LONGEST_PATH 32768
#define CANNOT_START 2
#define ADVICE "onnxscope cannot load the Python that it was installed with. Run its installer again.\r\n"

#if WINDOWED
#define START L"import onnxscope_launch; onnxscope_launch.open_window()"
#else
#define START L"import onnxscope_launch; onnxscope_launch.run_command()"
#endif

typedef int (*PythonMain)(int, wchar_t **);

static int cannot_start(void) {
#if WINDOWED
    MessageBoxA(NULL, ADVICE, "onnxscope", MB_ICONERROR);
#else
    DWORD written;
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), ADVICE, sizeof ADVICE - 1, &written, NULL);
#endif
    return CANNOT_START;
}

static PythonMain load_python(void) {
    static wchar_t path[LONGEST_PATH + 64];
    DWORD end = GetModuleFileNameW(NULL, path, LONGEST_PATH);
    for (int slashes = 0; end > 0 && slashes < 2;) slashes += path[--end] == L'\\';
    lstrcpyW(path + end, L"\\python");
    AddDllDirectory(path); /* The C++ runtime is there. */
    lstrcatW(path, L"\\" PYTHON_LIBRARY);
    HMODULE library = LoadLibraryExW(path, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    return library ? (PythonMain)GetProcAddress(library, "Py_Main") : NULL;
}

static int run(void) {
    int count = 0;
    wchar_t **given = CommandLineToArgvW(GetCommandLineW(), &count);
    wchar_t **arguments = LocalAlloc(LPTR, (count + 4) * sizeof *arguments);
    PythonMain python_main = load_python();
    if (!given || !arguments || !python_main) return cannot_start();
    int at = 0;
    arguments[at++] = given[0];
    arguments[at++] = L"-I";
    arguments[at++] = L"-c";
    arguments[at++] = START;
    for (int index = 1; index < count; index++) arguments[at++] = given[index];
    return python_main(at, arguments);
}

void start(void) { ExitProcess(run()); }

; package.py runs this in a folder that holds payload/, onnxscope-files.txt and the pictures. It chooses the target
; and the compression, and defines VERSION, VERSION_NUMBERS, ARCHITECTURE, LONGEST_NAME and SIZE_KB.
;
; Nothing here removes a folder with its contents. Only what onnxscope-files.txt lists is ever removed.

!include MUI2.nsh
!include FileFunc.nsh
!include LogicLib.nsh
!include WinVer.nsh
!include WordFunc.nsh
!include x64.nsh

!define LIST "onnxscope-files.txt"
!define WINDOW "bin\onnxscope-window.exe"
!define SHORTCUT "$SMPROGRAMS\onnxscope.lnk"
!define OUR_KEY "Software\onnxscope"
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\onnxscope"
!define FILE_TYPE "onnxscope.model"
!define FILE_TYPE_KEY "Software\Classes\${FILE_TYPE}"
!define ONNX_KEY "Software\Classes\.onnx"

; Exit statuses, as docs/installing.md lists them. NSIS itself gives 1 for Cancel and 2 for a file it cannot write.
!define CANCELLED 1
!define FAILED 2
!define STILL_RUNNING 3
!define BAD_FOLDER 4
!define WRONG_PC 5

Name "onnxscope"
Caption "onnxscope ${VERSION} Setup"
BrandingText "onnxscope ${VERSION} for ${ARCHITECTURE}"
OutFile "installer.exe"
RequestExecutionLevel user
ManifestDPIAware true
AllowSkipFiles off
InstallDir "$LOCALAPPDATA\Programs\onnxscope"
InstallDirRegKey HKCU "${OUR_KEY}" "InstallDir"

VIProductVersion "${VERSION_NUMBERS}"
VIAddVersionKey "ProductName" "onnxscope"
VIAddVersionKey "ProductVersion" "${VERSION}"
VIAddVersionKey "FileVersion" "${VERSION}"
VIAddVersionKey "FileDescription" "onnxscope Setup"
VIAddVersionKey "LegalCopyright" ""

Var Earlier  ; The folder of the copy that is installed already, if there is one.
Var Folder   ; The folder that the shared functions work on.
Var Problem  ; What a check found, as a sentence, or nothing.

!define MUI_ICON "onnxscope.ico"
!define MUI_UNICON "onnxscope.ico"
!define MUI_WELCOMEFINISHPAGE_BITMAP "side.bmp"

!define MUI_WELCOMEPAGE_TITLE "Install onnxscope ${VERSION}"
!define MUI_WELCOMEPAGE_TEXT "onnxscope shows which nodes of an ONNX model run on your GPU or NPU, why others fall \
    back, and what to change.$\n$\nIt is installed for you alone, and needs no administrator rights, no network and no \
    Python. It is added to the Start menu, to $\"Open with$\" for .onnx files, and to your PATH.$\n$\nIf you have \
    another version, this one replaces it. Your settings, history and runtimes are kept."
!insertmacro MUI_PAGE_WELCOME
!define MUI_PAGE_CUSTOMFUNCTION_PRE SkipIfUpgrading
!define MUI_PAGE_CUSTOMFUNCTION_LEAVE StayIfFolderIsBad
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!define MUI_FINISHPAGE_TITLE "onnxscope is installed"
!define MUI_FINISHPAGE_TEXT "Open it from the Start menu, or type onnxscope in a new terminal."
!define MUI_FINISHPAGE_RUN "$INSTDIR\${WINDOW}"
!define MUI_FINISHPAGE_RUN_TEXT "Open onnxscope now"
!define MUI_FINISHPAGE_NOREBOOTSUPPORT
!insertmacro MUI_PAGE_FINISH

!define MUI_UNCONFIRMPAGE_TEXT_TOP "onnxscope will be removed. Your settings, history and added runtimes stay in \
    $LOCALAPPDATA\onnxscope. Delete that folder if you no longer want them."
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE "English"

; A silent run has no box, so the reason is also printed, for whoever reads the output.
!macro Stop status text
    System::Call 'kernel32::GetStdHandle(i -12) p .r0'
    ${If} $0 P<> 0
        FileWrite $0 "${text}$\r$\n"
    ${EndIf}
    MessageBox MB_OK|MB_ICONSTOP "${text}" /SD IDOK
    SetErrorLevel ${status}
    Quit
!macroend

; Runs the lines up to EndOfList once for each entry, which is in $1. They must leave $2 alone.
!macro ForEachIn list
    FileOpen $2 "${list}" r
    ${Do}
        ClearErrors
        FileReadUTF16LE $2 $1
        ${IfThen} ${Errors} ${|} ${Break} ${|}
        StrCpy $1 $1 -2
!macroend
!macro EndOfList
    ${Loop}
    FileClose $2
!macroend

; NSIS needs each function twice: plain for the installer, and with "un." for the uninstaller.
!macro SharedFunctions un
Function ${un}RunAlone
    System::Call 'kernel32::CreateMutexW(p 0, i 0, w "onnxscope-setup") p ?e'
    Pop $0
    ${If} $0 = 183
        !insertmacro Stop ${STILL_RUNNING} "onnxscope is being installed or removed already."
    ${EndIf}
FunctionEnd

; Every process of onnxscope has Python's library loaded, and Windows lets nobody write to a loaded library.
Function ${un}FindRunningCopy
    StrCpy $Problem ""
    FindFirst $1 $2 "$Folder\python\python3*.dll"
    ${DoWhile} $2 != ""
        System::Call 'kernel32::CreateFileW(w "$Folder\python\$2", i 0x40000000, i 7, p 0, i 3, i 0, p 0) p .r3 ?e'
        Pop $0
        ${If} $3 P<> -1
            System::Call 'kernel32::CloseHandle(p r3)'
        ${ElseIf} $0 = 32
            StrCpy $Problem "onnxscope is running. Close its windows, and let its commands finish."
        ${EndIf}
        FindNext $1 $2
    ${Loop}
    FindClose $1
FunctionEnd

; It is never ended by force, since it may be in the middle of a long job.
Function ${un}WaitUntilClosed
    ${Do}
        ${For} $4 1 12  ; One that was closed just now needs a moment.
            Call ${un}FindRunningCopy
            ${IfThen} $Problem == "" ${|} Return ${|}
            Sleep 250
        ${Next}
        ${IfThen} ${Silent} ${|} ${Break} ${|}
        ${If} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "$Problem$\n$\nThen choose Retry." IDCANCEL`
            SetErrorLevel ${STILL_RUNNING}
            Quit
        ${EndIf}
    ${Loop}
    !insertmacro Stop ${STILL_RUNNING} "$Problem Nothing was changed."
FunctionEnd

; Takes "add" or "remove" in $0.
Function ${un}ChangePath
    nsExec::Exec '"$Folder\python\python.exe" -I -m onnxscope_user_path $0 "$Folder\bin"'
    Pop $0
    ${IfThen} $0 != 0 ${|} DetailPrint "Your PATH could not be changed for $Folder\bin." ${|}
    SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=500
FunctionEnd

Function ${un}RemoveListedFiles
    StrCpy $Problem ""
    SetDetailsPrint none
    !insertmacro ForEachIn "$Folder\${LIST}"
        StrCpy $3 $1 "" -1
        ${If} $3 == "\"
            Delete "$Folder\$1__pycache__\*.pyc"
            RMDir "$Folder\$1__pycache__"
            RMDir "$Folder\$1"
        ${Else}
            Delete "$Folder\$1"
            ${If} ${Errors}
            ${AndIf} ${FileExists} "$Folder\$1"
                StrCpy $Problem "$Folder\$1 cannot be removed. Close the program that is using it, and run this again."
            ${EndIf}
        ${EndIf}
    !insertmacro EndOfList
    SetDetailsPrint both
    ${If} $Problem != ""  ; The list and the uninstaller stay, for the next try.
        !insertmacro Stop ${FAILED} "$Problem"
    ${EndIf}
FunctionEnd

Function ${un}RemoveCopy
    StrCpy $0 "remove"
    Call ${un}ChangePath
    Call ${un}RemoveListedFiles
    Delete "$Folder\${LIST}"
    Delete "$Folder\uninstall.exe"
    RMDir "$Folder"
FunctionEnd

Function ${un}AnnounceFileTypes
    System::Call 'shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)'
FunctionEnd
!macroend
!insertmacro SharedFunctions ""
!insertmacro SharedFunctions "un."

Function .onInit
    ${IfNot} ${AtLeastWin10}
        !insertmacro Stop ${WRONG_PC} "onnxscope needs Windows 10 or later."
    ${EndIf}
    !if "${ARCHITECTURE}" == "arm64"
        ${IfNot} ${IsNativeARM64}
            !insertmacro Stop ${WRONG_PC} "This installer is for ARM64 PCs. Use the one whose name ends in x64."
        ${EndIf}
    !else
        ${If} ${IsNativeARM64}
        ${AndIf} ${Cmd} `MessageBox MB_YESNO|MB_ICONEXCLAMATION "This is an ARM64 PC, which runs this x64 version \
            slowly. The installer whose name ends in arm64 suits it better.$\n$\nInstall this one anyway?" /SD IDYES IDNO`
            SetErrorLevel ${CANCELLED}
            Quit
        ${EndIf}
    !endif
    Call RunAlone
    ReadRegStr $Earlier HKCU "${OUR_KEY}" "InstallDir"
    ${If} $Earlier != ""
    ${AndIfNot} ${FileExists} "$Earlier\${LIST}"
        StrCpy $Earlier ""
    ${EndIf}
    Call TakeFolderFromCommandLine
    InitPluginsDir
    File "/oname=$PLUGINSDIR\${LIST}" "${LIST}"
FunctionEnd

; NSIS passes over a /D= that is in quotes or that it cannot use, and would install somewhere else without a word.
Function TakeFolderFromCommandLine
    System::Call 'kernel32::GetCommandLineW() w .r1'
    ClearErrors
    ${WordFind} "$1" "/D=" "E+1}" $1
    ${IfThen} ${Errors} ${|} Return ${|}
    ${WordReplace} "$1" '"' "" "+" $1
    ${WordReplace} "$1" " /" "" "E+" $2
    ${IfNot} ${Errors}
        !insertmacro Stop ${BAD_FOLDER} "/D= must come last."
    ${EndIf}
    ${WordReplace} "$1" "/" "\" "+" $1
    StrCpy $2 $1 2 1
    StrCpy $3 $1 2
    StrCpy $INSTDIR $1
    ${If} $2 != ":\"
    ${AndIf} $3 != "\\"
        !insertmacro Stop ${BAD_FOLDER} "/D= needs a whole path, such as C:\Tools\onnxscope."
    ${EndIf}
FunctionEnd

; The runtimes that the user has added lean on the Python in that folder.
Function SkipIfUpgrading
    ${IfThen} $Earlier == $INSTDIR ${|} Abort ${|}
FunctionEnd

Function StayIfFolderIsBad
    Call CheckFolder
    ${If} $Problem != ""
        MessageBox MB_OK|MB_ICONEXCLAMATION "$Problem"
        Abort
    ${EndIf}
FunctionEnd

Function CheckFolder
    StrCpy $Problem ""
    StrLen $0 "$INSTDIR"
    !define /math LONGEST_FOLDER 258 - ${LONGEST_NAME}
    ${WordReplace} "$INSTDIR" ";" "" "+" $1
    ${If} $0 > ${LONGEST_FOLDER}
        StrCpy $Problem "The folder's path is too long for Windows. Choose one of at most ${LONGEST_FOLDER} characters."
    ${ElseIf} $1 != $INSTDIR
        StrCpy $Problem "A folder with a semicolon in its path cannot be put on your PATH. Choose another."
    ${ElseIf} ${FileExists} "$INSTDIR\*.*"
        Call FindOthersFiles
    ${EndIf}
    ${IfThen} $Problem != "" ${|} Return ${|}

    ; Try it, in the nearest folder that exists, so that looking leaves nothing behind.
    StrCpy $1 "$INSTDIR"
    ${DoUntil} ${FileExists} "$1\*.*"
        ${IfThen} ${FileExists} "$1" ${|} ${Break} ${|}
        ${GetParent} "$1" $1
        ${IfThen} $1 == "" ${|} ${Break} ${|}
    ${Loop}
    ${If} $1 != ""
        CreateDirectory "$1\onnxscope-setup.tmp"
        ${If} ${FileExists} "$1\onnxscope-setup.tmp\*.*"
            RMDir "$1\onnxscope-setup.tmp"
            Return
        ${EndIf}
    ${EndIf}
    StrCpy $Problem "You cannot write to $INSTDIR. Choose a folder of your own."
FunctionEnd

; In a folder that is not ours yet, nothing may be overwritten.
Function FindOthersFiles
    ${IfThen} ${FileExists} "$INSTDIR\${LIST}" ${|} Return ${|}
    !macro RefuseIfThere name
        ${If} ${FileExists} "$INSTDIR\${name}"
            StrCpy $Problem "$INSTDIR\${name} is there already, and would be overwritten. Choose another folder."
        ${EndIf}
    !macroend
    !insertmacro ForEachIn "$PLUGINSDIR\${LIST}"
        StrCpy $3 $1 "" -1
        ${If} $3 != "\"
            !insertmacro RefuseIfThere $1
        ${EndIf}
    !insertmacro EndOfList
    !insertmacro RefuseIfThere "uninstall.exe"
FunctionEnd

Function Register
    WriteRegStr HKCU "${OUR_KEY}" "InstallDir" "$INSTDIR"
    WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayName" "onnxscope"
    WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayVersion" "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayIcon" "$INSTDIR\${WINDOW}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" "InstallLocation" "$INSTDIR"
    WriteRegStr HKCU "${UNINSTALL_KEY}" "UninstallString" '"$INSTDIR\uninstall.exe"'
    WriteRegStr HKCU "${UNINSTALL_KEY}" "QuietUninstallString" '"$INSTDIR\uninstall.exe" /S'
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" "EstimatedSize" ${SIZE_KB}
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoModify" 1
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoRepair" 1
FunctionEnd

; The default value of the .onnx key names the program that a double click opens. It is left alone.
Function OfferOpenWith
    WriteRegStr HKCU "${FILE_TYPE_KEY}" "" "ONNX model"
    WriteRegStr HKCU "${FILE_TYPE_KEY}\DefaultIcon" "" "$INSTDIR\${WINDOW},0"
    WriteRegStr HKCU "${FILE_TYPE_KEY}\shell\open\command" "" '"$INSTDIR\${WINDOW}" "%1"'
    WriteRegStr HKCU "${ONNX_KEY}\OpenWithProgids" "${FILE_TYPE}" ""
    Call AnnounceFileTypes
FunctionEnd

Section
    Call CheckFolder
    ${If} $Problem != ""
        !insertmacro Stop ${BAD_FOLDER} "$Problem"
    ${EndIf}
    StrCpy $Folder $INSTDIR
    Call WaitUntilClosed
    ${If} $Earlier != ""
    ${AndIf} $Earlier != $INSTDIR
        StrCpy $Folder $Earlier
        Call WaitUntilClosed
        DetailPrint "Removing the copy in $Earlier"
        Call RemoveCopy
        StrCpy $Folder $INSTDIR
    ${EndIf}
    ${If} ${FileExists} "$INSTDIR\${LIST}"
        DetailPrint "Removing the earlier version"
        Call RemoveListedFiles
    ${EndIf}

    ; These come first, so that an install that is cut short can be removed or run again.
    SetOutPath "$INSTDIR"
    File "${LIST}"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    Call Register

    DetailPrint "Copying files"
    SetDetailsPrint none  ; Showing thousands of names takes longer than writing the files.
    File /r "payload/*"
    SetDetailsPrint both

    SetOutPath "$PROFILE"  ; Where the shortcut starts it, and so where its file dialogs begin.
    CreateDirectory "$SMPROGRAMS"
    CreateShortcut "${SHORTCUT}" "$INSTDIR\${WINDOW}" "" "$INSTDIR\${WINDOW}" 0 SW_SHOWNORMAL "" \
        "See where an ONNX model runs, and why"
    Call OfferOpenWith
    StrCpy $0 "add"
    Call ChangePath
SectionEnd

Function un.onInit
    Call un.RunAlone
FunctionEnd

Section "Uninstall"
    StrCpy $Folder $INSTDIR
    Call un.WaitUntilClosed
    DetailPrint "Removing files"
    Call un.RemoveCopy

    ; These may belong to another copy, if this folder was copied or moved by hand.
    ReadRegStr $0 HKCU "${OUR_KEY}" "InstallDir"
    ${If} $0 == $INSTDIR
    ${OrIfNot} ${FileExists} "$0\${LIST}"
        Delete "${SHORTCUT}"
        DeleteRegValue HKCU "${ONNX_KEY}\OpenWithProgids" "${FILE_TYPE}"
        DeleteRegKey /ifempty HKCU "${ONNX_KEY}\OpenWithProgids"
        DeleteRegKey /ifempty HKCU "${ONNX_KEY}"
        DeleteRegKey HKCU "${FILE_TYPE_KEY}"
        DeleteRegKey HKCU "${UNINSTALL_KEY}"
        DeleteRegValue HKCU "${OUR_KEY}" "InstallDir"
        DeleteRegKey /ifempty HKCU "${OUR_KEY}"
        Call un.AnnounceFileTypes
    ${EndIf}
SectionEnd

-- bestframe for OBS Studio: a poster and a marker file for each recording and replay.
--
-- OBS calls a script on its interface and graphics threads, so this only starts the `bestframe` command, detached.

local COMMAND = {"bestframe", "obs-job"}
local LOG = "bestframe.log"

local obs = obslua
local FORMATS = {
    {"edl", "DaVinci Resolve (EDL)"}, {"resolve-lua", "DaVinci Resolve (Apply saved markers)"},
    {"xmeml", "Premiere (XML)"}, {"fcpxml", "Final Cut Pro (FCPXML)"}, {"kdenlive", "Kdenlive (guides)"},
    {"avid", "Avid (text)"}, {"otio", "OpenTimelineIO"}, {"chapters", "Chapters (ffmetadata)"},
    {"vtt", "WebVTT"}, {"csv", "CSV"},
}

local AFTER_PRESS_MS = 1000 -- how far past a press the best frame is looked for
local SAVE_PATIENCE_NS = 30e9 -- after which a replay that was asked for is given up

local options = {}
local recording -- while there is one; see begin_recording
local unsaved = {} -- the times of presses that wait for a replay
local saving -- the replay that was asked for: when, and its presses
local hotkey

local function posix_word(word)
    return "'" .. word:gsub("'", "'\\''") .. "'"
end

local function windows_word(word)
    if word ~= "" and not word:find('[ \t"]') then return word end
    return '"' .. word:gsub('(\\*)"', '%1%1\\"'):gsub('(\\+)$', '%1%1') .. '"'
end

local function joined(words, quote)
    local quoted = {}
    for position, word in ipairs(words) do quoted[position] = (quote(word)) end
    return table.concat(quoted, " ")
end

local function start_on_posix(words)
    local flatpak = io.open("/.flatpak-info")
    if flatpak then flatpak:close() end
    local prefix = "unset PYTHONHOME PYTHONPATH; " .. (flatpak and "flatpak-spawn --host " or "")
    local status = os.execute(prefix .. joined(words, posix_word) .. " </dev/null >>" .. posix_word(LOG) .. " 2>&1 &")
    return status == 0 or status == true
end

-- Not os.execute, which would flash a console and garble letters outside the system's code page.
local function start_on_windows(words)
    local ffi = require("ffi")
    pcall(ffi.cdef, [[
        typedef struct {
            uint32_t size; void *texts[3]; uint32_t numbers[8]; uint16_t shorts[2]; void *handles[4];
        } bestframe_startup;
        typedef struct { void *process, *thread; uint32_t ids[2]; } bestframe_process;
        int MultiByteToWideChar(uint32_t, uint32_t, const char *, int, uint16_t *, int);
        int CreateProcessW(const uint16_t *, uint16_t *, void *, void *, int, uint32_t, void *, const uint16_t *,
                           bestframe_startup *, bestframe_process *);
        int CloseHandle(void *);
    ]])
    local UTF8, NO_WINDOW, IDLE_PRIORITY = 65001, 0x08000000, 0x40
    local line = joined(words, windows_word)
    local wide, process = ffi.new("uint16_t[?]", #line + 1), ffi.new("bestframe_process")
    local startup = ffi.new("bestframe_startup", {size = ffi.sizeof("bestframe_startup")})
    ffi.C.MultiByteToWideChar(UTF8, 0, line, -1, wide, #line + 1)
    if ffi.C.CreateProcessW(nil, wide, nil, nil, 0, NO_WINDOW + IDLE_PRIORITY, nil, nil, startup, process) == 0 then
        return false
    end
    ffi.C.CloseHandle(process.process)
    ffi.C.CloseHandle(process.thread)
    return true
end

-- `presses` are frames of the file. With `from_end` they are counted back from its last.
local function analyse(path, presses, from_end)
    if not path or path == "" then return end
    local words = {unpack(COMMAND)}
    local function add(wanted, word)
        if wanted then words[#words + 1] = word end
    end
    add(true, "--log=" .. LOG)
    add(true, "--format=" .. options.format)
    add(options.poster, "--poster")
    add(options.candid, "--mode=candid")
    add(options.count > 0, "--count=" .. options.count)
    add(options.folder ~= "", "--folder=" .. options.folder)
    add(options.taste ~= "", "--taste=" .. options.taste)
    add(options.start ~= "", "--start=" .. options.start)
    for _, frame in ipairs(presses) do add(true, (from_end and "--press-from-end=" or "--press=") .. frame) end
    add(true, "--")
    add(true, path)
    if not (jit.os == "Windows" and start_on_windows or start_on_posix)(words) then
        obs.script_log(obs.LOG_WARNING, "bestframe did not start. Run `bestframe install obs` again.")
    end
end

local function with_output(action)
    local output = obs.obs_frontend_get_recording_output()
    if not output then return nil end
    local result = action(output)
    obs.obs_output_release(output)
    return result
end

local function frames_in(nanoseconds)
    return math.floor(nanoseconds / obs.obs_get_frame_interval_ns() + 0.5)
end

-- Presses are timed by this clock, which stands still in a pause. The output's own count of frames would not do:
-- it lags the picture by the encoder's look-ahead, which is up to 70 frames with default settings.
local function clock()
    return frames_in((recording.halted_at or obs.os_gettime_ns()) - recording.started_at)
end

local function frames_written()
    return with_output(obs.obs_output_get_total_frames) or 0
end

-- Hands over the parts that are closed, each with the presses that fall in it.
local function finish_parts()
    local parts, presses = recording.parts, recording.presses
    while parts[1] and parts[1].end_frame and (recording.origin or #presses == 0) do
        local part, own = table.remove(parts, 1), {}
        while presses[1] and presses[1] - recording.origin < part.end_frame do
            own[#own + 1] = math.max(table.remove(presses, 1) - recording.origin - part.first_frame, 0)
        end
        if options.recordings or #own > 0 then analyse(part.path, own) end
    end
end

-- A split recording sends one stop event, for its last part only.
local function on_split(calldata)
    if not recording then return end
    local parts, frames = recording.parts, frames_written()
    parts[#parts].end_frame = frames
    parts[#parts + 1] = {path = obs.calldata_string(calldata, "next_file"), first_frame = frames}
    finish_parts()
end

-- `origin` is the clock's reading at the first frame. A recording that shares a running encoder starts at its next
-- keyframe, seconds away, so there the origin is worked out from the end, which is where Stop was pressed.
local function begin_recording(output)
    local started_at, settings = obs.os_gettime_ns(), obs.obs_output_get_settings(output)
    local path = obs.obs_data_get_string(settings, "path")
    if path == "" then path = obs.obs_data_get_string(settings, "url") end
    obs.obs_data_release(settings)
    local may_share = obs.obs_frontend_streaming_active() or obs.obs_frontend_replay_buffer_active()
    recording = {
        started_at = started_at, origin = not may_share and 0 or nil,
        parts = {{path = path, first_frame = 0}}, presses = {}, chapters = 0,
    }
    obs.signal_handler_connect(obs.obs_output_get_signal_handler(output), "file_changed", on_split)
end

local function end_recording()
    recording.origin = recording.origin or clock() - frames_written()
    recording.parts[#recording.parts].end_frame = math.huge
    finish_parts()
    recording = nil
end

-- A replay ends at the moment when it is asked for. OBS keeps one such request, so the next waits for the last.
local function save_replay()
    local now = obs.os_gettime_ns()
    if saving and now - saving.asked_at < SAVE_PATIENCE_NS then return end
    obs.remove_current_callback()
    if #unsaved == 0 then return end
    saving = {asked_at = now, presses = {}}
    for position, pressed_at in ipairs(unsaved) do saving.presses[position] = frames_in(now - pressed_at) end
    unsaved = {}
    obs.obs_frontend_replay_buffer_save()
end

local function on_event(event)
    if event == obs.OBS_FRONTEND_EVENT_RECORDING_STARTED then
        with_output(begin_recording)
    elseif event == obs.OBS_FRONTEND_EVENT_RECORDING_STOPPED and recording then
        with_output(function(output)
            obs.signal_handler_disconnect(obs.obs_output_get_signal_handler(output), "file_changed", on_split)
        end)
        end_recording()
    elseif event == obs.OBS_FRONTEND_EVENT_RECORDING_STOPPED then -- the script was loaded in mid-recording
        if options.recordings then analyse(obs.obs_frontend_get_last_recording(), {}) end
    elseif event == obs.OBS_FRONTEND_EVENT_REPLAY_BUFFER_SAVED then
        if options.replays or saving then
            analyse(obs.obs_frontend_get_last_replay(), saving and saving.presses or {}, true)
        end
        saving = nil
    elseif event == obs.OBS_FRONTEND_EVENT_REPLAY_BUFFER_STOPPED then
        unsaved, saving = {}, nil
    elseif not recording or recording.is_stopping then
        return
    elseif event == obs.OBS_FRONTEND_EVENT_RECORDING_PAUSED or event == obs.OBS_FRONTEND_EVENT_RECORDING_STOPPING then
        recording.halted_at = recording.halted_at or obs.os_gettime_ns()
        recording.is_stopping = event == obs.OBS_FRONTEND_EVENT_RECORDING_STOPPING
    elseif event == obs.OBS_FRONTEND_EVENT_RECORDING_UNPAUSED and recording.halted_at then
        recording.started_at = recording.started_at + obs.os_gettime_ns() - recording.halted_at
        recording.halted_at = nil
    end
end

local function on_hotkey(pressed)
    if pressed and recording then
        table.insert(recording.presses, clock())
        -- From OBS 30.2. It takes only the present moment, and only in hybrid MP4 and MOV.
        local add_chapter = obs.obs_frontend_recording_add_chapter
        if add_chapter and add_chapter("Key press " .. recording.chapters + 1) then
            recording.chapters = recording.chapters + 1
        end
    elseif pressed and obs.obs_frontend_replay_buffer_active() then
        table.insert(unsaved, obs.os_gettime_ns())
        obs.timer_remove(save_replay)
        obs.timer_add(save_replay, AFTER_PRESS_MS)
    end
end

function script_description()
    local log = LOG:gsub("[&<>]", {["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;"})
    return "<h3>bestframe</h3><p>Saves a poster and a marker file for each recording and replay. Set a key for "
        .. "<i>bestframe: best frame around now</i> under Settings, Hotkeys.</p><p>Results and failures are logged in"
        .. "<br><code>" .. log .. "</code></p>"
end

function script_properties()
    local panel = obs.obs_properties_create()
    obs.obs_properties_add_bool(panel, "recordings", "Analyse recordings")
    obs.obs_properties_add_bool(panel, "replays", "Analyse saved replays")
    obs.obs_properties_add_bool(panel, "poster", "Save poster and stills")
    obs.obs_properties_add_bool(panel, "candid", "Candid mode (slower)")
    local list = obs.obs_properties_add_list(
        panel, "format", "Marker file", obs.OBS_COMBO_TYPE_LIST, obs.OBS_COMBO_FORMAT_STRING)
    for _, format in ipairs(FORMATS) do obs.obs_property_list_add_string(list, format[2], format[1]) end
    obs.obs_properties_add_int(panel, "count", "Markers (0: auto)", 0, 999, 1)
    obs.obs_properties_add_text(panel, "start", "Timeline starts at", obs.OBS_TEXT_DEFAULT)
    obs.obs_properties_add_text(panel, "taste", "Taste profile", obs.OBS_TEXT_DEFAULT)
    obs.obs_properties_add_path(panel, "folder", "Other folder", obs.OBS_PATH_DIRECTORY, "", "")
    return panel
end

function script_defaults(settings)
    for _, name in ipairs({"recordings", "replays", "poster"}) do obs.obs_data_set_default_bool(settings, name, true) end
    obs.obs_data_set_default_string(settings, "format", "edl")
    obs.obs_data_set_default_string(settings, "start", "01:00:00:00")
end

function script_update(settings)
    for _, name in ipairs({"recordings", "replays", "poster", "candid"}) do
        options[name] = obs.obs_data_get_bool(settings, name)
    end
    for _, name in ipairs({"format", "start", "folder", "taste"}) do
        options[name] = obs.obs_data_get_string(settings, name)
    end
    options.start = options.start:match("^%s*(.-)%s*$")
    options.count = obs.obs_data_get_int(settings, "count")
end

function script_load(settings)
    script_update(settings)
    obs.obs_frontend_add_event_callback(on_event)
    hotkey = obs.obs_hotkey_register_frontend("bestframe.moment", "bestframe: best frame around now", on_hotkey)
    local keys = obs.obs_data_get_array(settings, "hotkey")
    obs.obs_hotkey_load(hotkey, keys)
    obs.obs_data_array_release(keys)
end

function script_save(settings)
    local keys = obs.obs_hotkey_save(hotkey)
    obs.obs_data_set_array(settings, "hotkey", keys)
    obs.obs_data_array_release(keys)
end

-- When OBS quits in mid-recording, scripts get no stop event. The command waits until the file is finished.
function script_unload()
    if recording then end_recording() end
end

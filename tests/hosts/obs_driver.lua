-- Takes the real OBS through the steps in STEPS, half a second apart, and notes when things happen.
local obs = obslua
local steps = {}
for step in os.getenv("STEPS"):gmatch("%S+") do steps[#steps + 1] = step end

local function note(what)
    local file = assert(io.open(os.getenv("HOME") .. "/events", "a"))
    file:write(what, " ", string.format("%.3f", obs.os_gettime_ns() / 1e9), "\n")
    file:close()
end

local function key(down)
    local combination = obs.obs_key_combination()
    combination.key = obs.obs_key_from_name(down and "OBS_KEY_F9" or "OBS_KEY_NONE")
    obs.obs_hotkey_inject_event(combination, down)
end

local function light(on)
    local lamp = obs.obs_get_source_by_name("lamp")
    obs.obs_source_set_enabled(lamp, on)
    obs.obs_source_release(lamp)
end

local actions = {
    record = obs.obs_frontend_recording_start, stop = obs.obs_frontend_recording_stop,
    split = obs.obs_frontend_recording_split_file, buffer = obs.obs_frontend_replay_buffer_start,
    replay = obs.obs_frontend_replay_buffer_save, unbuffer = obs.obs_frontend_replay_buffer_stop,
    pause = function() obs.obs_frontend_recording_pause(true) end,
    resume = function() obs.obs_frontend_recording_pause(false) end,
    press = function() light(true) key(true) key(false) end,
}

local function next_step()
    local step = table.remove(steps, 1)
    if step and step ~= "." then note(step) end
    light(false)
    if actions[step] then actions[step]() end
end

function script_load()
    obs.obs_frontend_add_event_callback(function(event)
        if event == obs.OBS_FRONTEND_EVENT_FINISHED_LOADING then obs.timer_add(next_step, 500) end
    end)
end

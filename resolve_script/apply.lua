-- Applies markers that `bestframe markers --format resolve-lua` saved earlier: to the current timeline, and to the
-- clips selected in the media pool.
--
-- From 21.1 the free edition gives a menu script no io, no os.execute and no way to print. So this reads only through
-- loadfile, and changes nothing for a clip without saved results.

local STORES = {} -- one folder, in each spelling that may open it. The first is UTF-8

local FORMAT = 1
local TAG = "bestframe/1"
local ZERO_IF_COVERING = {
    "Pan", "Tilt", "RotationAngle", "Pitch", "Yaw", "CropLeft", "CropRight", "CropTop", "CropBottom", "CropSoftness",
    "CompositeMode",
}

local host = resolve or (Resolve and Resolve()) or bmd.scriptapp("Resolve")

local function ask(thing, method, ...)
    local arguments = {...}
    local ok, result = pcall(function() return thing[method](thing, unpack(arguments)) end)
    if ok then return result end
end

local function number(value)
    return tonumber(tostring(value):match("^%s*[%d.]+") or "") or 0
end

local function round(value)
    return math.floor(value + 0.5)
end

-- 29.97 and its kin stand for ratios over 1001.
local function exact_rate(value)
    local rate = number(value)
    local slowed = round(rate * 1.001) / 1.001
    return rate % 1 ~= 0 and math.abs(rate - slowed) < 0.007 and slowed or rate
end

local function load_results(path)
    if type(path) ~= "string" or path == "" then return nil end
    local low, high = 0, 0
    for position = 1, #path do
        local byte = path:byte(position)
        if byte == 92 then byte = 47 elseif byte >= 65 and byte <= 90 then byte = byte + 32 end
        low, high = (low * 257 + byte) % 2147483647, (high * 65599 + byte) % 2147483629
    end
    local chunk
    for _, store in ipairs(STORES) do chunk = chunk or loadfile(store .. string.format("/%08x%08x.lua", low, high)) end
    if not chunk then return nil end
    local ok, results = pcall(setfenv(chunk, {}))
    if ok and type(results) == "table" and results.format == FORMAT then return results end
end

-- A pool clip's saved markers by frame, and its rate, length and start in its file; or nothing where it has none.
-- A moment's marker gets `before` and `after`: the clip's frames from the moment's start, and to its end.
local function saved_markers(clip)
    local facts = clip and clip:GetClipProperty() or {}
    local rate, frames, start = exact_rate(facts["FPS"]), number(facts["Frames"]), number(facts["Start"])
    local own = load_results(facts["File Path"])
    local results = own or load_results(facts["Proxy Media Path"])
    if not results or rate == 0 then return nil end
    local by_time = results.variable and frames ~= results.frames
    local spare = results.frames - start - frames -- a subclip leaves some
    if not by_time and (spare < -1 or (spare > 1 and start == 0 and not own)) then return nil end
    local function in_clip(frame, seconds)
        return (by_time and round(seconds * rate) or frame) - start
    end
    local markers = {}
    for _, marker in ipairs(results.markers) do
        local frame = in_clip(marker.frame, marker.seconds)
        if marker.end_frame then
            marker.before = frame - in_clip(marker.start_frame, marker.start_seconds)
            marker.after = math.max(math.min(in_clip(marker.end_frame, marker.end_seconds), frames) - frame, 1)
        end
        marker.duration = marker.after or 1
        if frame >= 0 and frame < frames then markers[frame] = marker end
    end
    return markers, rate, frames, start
end

-- One whose name, note, colour or duration the user has changed is the user's.
local function is_ours(marker)
    local data = marker.customData or ""
    local text = table.concat({TAG, marker.name or "", marker.note or "", marker.color or "", ""}, "|")
    return data:sub(1, #text) == text and tonumber(data:match("^(%d+)|", #text + 1) or 1) == marker.duration
end

local function inside(spans, frame)
    for _, span in ipairs(spans) do
        if frame >= span[1] and frame < span[2] then return true end
    end
    return false
end

-- Where the first of the spans that lie ahead of `frame` starts, or `last` if that is sooner.
local function next_start(spans, frame, last)
    for _, span in ipairs(spans) do
        if span[1] > frame then last = math.min(last, span[1]) end
    end
    return last
end

-- A frame that has the user's marker refuses ours, which leaves theirs in place.
local function replace_markers(target, spans, new)
    for frame, marker in pairs(target:GetMarkers() or {}) do
        if type(marker) == "table" and is_ours(marker) and inside(spans, frame) then
            target:DeleteMarkerAtFrame(frame)
        end
    end
    for frame, marker in pairs(new) do
        local text, file_frame = marker.data:match("^(.*)|(.-)$")
        local data = string.format("%s|%d|%s", text, marker.duration, file_frame)
        target:AddMarker(frame, marker.colour, marker.name, marker.note, marker.duration, data)
    end
end

local function mark_pool_clip(clip)
    local markers, _, frames = saved_markers(clip)
    if markers then replace_markers(clip, {{0, frames}}, markers) end
end

local function setting(timeline, key)
    return (ask(timeline, "GetSettings") or {})[key] or ask(timeline, "GetSetting", key)
end

-- The text of the retimed clips in the timeline's OTIO export. Versions that tell nothing else of speed still have io.
local function retimed_text(timeline)
    local found, name = {}, "/timeline.otio"
    if io and host.EXPORT_OTIO and ask(timeline, "Export", STORES[1] .. name, host.EXPORT_OTIO, host.EXPORT_NONE) then
        for _, store in ipairs(STORES) do
            local file = io.open(store .. name, "rb")
            if file then
                for clip in file:read("*a"):gsub('"OTIO_SCHEMA": "Clip%.', "\1"):gmatch("[^\1]+") do
                    local speed = tonumber(clip:match('"time_scalar": ([^,%s]+)') or 1)
                    if speed ~= 1 or clip:find('"TimeEffect%.') then found[#found + 1] = clip end
                end
                file:close()
                os.remove(store .. name)
            end
        end
    end
    return table.concat(found)
end

-- The clip's frame that the item starts on, and how many it passes in a frame of the timeline, which is negative in
-- reverse; or nothing unless it plays at one known speed. `step` is that number at 100%.
local function used_part(item, step, clip_start, is_retimed)
    local first, last, length = ask(item, "GetSourceStartFrame"), ask(item, "GetSourceEndFrame"), item:GetDuration()
    local has_span, stated = first and (first ~= 0 or last ~= 0), (ask(item, "GetSpeed") or {}).Percentage
    local left = item:GetLeftOffset()
    if stated then
        step = step * math.abs(stated) / 100
    elseif has_span then
        -- Either stretch shows the speed, to within a frame, so the longer one shows it better.
        local played, passed = length, math.abs(last - first)
        if left > length and last > first then played, passed = left, first - clip_start end
        if math.abs(passed - played * step) > 1 + step then step = passed / played end
    elseif first or is_retimed(item) then
        return nil
    end
    if step == 0 or (stated and stated < 0 and not has_span) then return nil end
    -- The left offset counts frames of the timeline. It is exact, while the source frames may be off by one.
    local is_plain = math.abs(step - 1) < 1e-4
    local source_in = is_plain and left or math.ceil(left * step - 1e-3)
    if not has_span then return source_in, step end
    if math.abs(math.abs(last - first) - length * step) > 2 + step then return nil end
    if last < first then return first - clip_start, -step end
    if math.abs(first - clip_start - source_in) > 1 + step then return nil end
    return is_plain and left or first - clip_start, step
end

-- Whether it surely is opaque and fills the frame.
local function covers(item, timeline)
    local clip, values = item:GetMediaPoolItem(), ask(item, "GetProperties") or ask(item, "GetProperty") or {}
    local facts = clip and clip:GetClipProperty() or {}
    local width, height = tostring(facts["Resolution"]):match("(%d+)x(%d+)")
    if not width or not values.ZoomX or (facts["File Path"] or "") == "" then return false end
    if facts["Alpha mode"] ~= "None" or values.Opacity < 100 or item:GetFusionCompCount() > 0 then return false end
    for _, key in ipairs(ZERO_IF_COVERING) do
        if (values[key] or 0) ~= 0 then return false end
    end
    local across = width / number(setting(timeline, "timelineResolutionWidth"))
    local down = height / number(setting(timeline, "timelineResolutionHeight"))
    local is_unscaled = values.Scaling == 1
        or ((values.Scaling or 0) == 0 and setting(timeline, "timelineInputResMismatchBehavior") == "centerCrop")
    local filled = math.min(across, down) / (is_unscaled and 1 or math.max(across, down))
    return filled * math.min(values.ZoomX, values.ZoomY) >= 0.99
end

local function mark_timeline(timeline)
    local rate, origin = exact_rate(setting(timeline, "timelineFrameRate")), timeline:GetStartFrame()
    local spans, new, above, retimed = {}, {}, {}, nil

    local function is_retimed(item)
        retimed = retimed or retimed_text(timeline)
        local name = item:GetName():gsub('[\\"]', "\\%0"):gsub("\n", "\\n")
        return retimed:find('"' .. name .. '"', 1, true)
    end

    local function extent(item)
        local start = item:GetStart() - origin
        return {start, start + item:GetDuration()}
    end

    local function add(item, transitions)
        local clip, span = item:GetMediaPoolItem(), extent(item)
        local markers, clip_rate, _, clip_start = saved_markers(clip)
        if markers then
            local first, step = used_part(item, clip_rate / rate, clip_start, is_retimed)
            spans[#spans + 1] = span
            if not first then mark_pool_clip(clip) end
            for frame, marker in pairs(first and markers or {}) do
                local position = span[1] + math.ceil((frame - first) / step - 1e-3)
                local is_shown = (frame - first) / step >= 0 and position < span[2]
                if is_shown and not inside(above, position) and not inside(transitions, position) then
                    if marker.after then
                        local remaining = step > 0 and marker.after or marker.before + 1
                        local last = math.min(position + math.ceil(remaining / math.abs(step) - 1e-3), span[2])
                        last = next_start(above, position, last)
                        marker.duration = next_start(transitions, position, last) - position
                    end
                    new[position] = marker
                end
            end
        end
        if covers(item, timeline) then above[#above + 1] = span end
    end

    for track = timeline:GetTrackCount("video"), 1, -1 do
        if ask(timeline, "GetIsTrackEnabled", "video", track) ~= false then
            -- A transition is an item with no clip. So is a title, which overlaps nothing on its track.
            local items, transitions = timeline:GetItemListInTrack("video", track) or {}, {}
            for _, item in ipairs(items) do
                if not item:GetMediaPoolItem() then transitions[#transitions + 1] = extent(item) end
            end
            for _, item in ipairs(items) do
                if ask(item, "GetClipEnabled") ~= false then add(item, transitions) end
            end
        end
    end
    replace_markers(timeline, spans, new)
end

local project = host:GetProjectManager():GetCurrentProject()
if project then
    local timeline = project:GetCurrentTimeline()
    if timeline then mark_timeline(timeline) end
    for _, clip in ipairs(ask(project:GetMediaPool(), "GetSelectedClips") or {}) do mark_pool_clip(clip) end
end

<!-- Stands in for Directory.Build.props, so that a build writes only under this file's folder. -->
<Project>
  <PropertyGroup>
    <_ILWeaveUserProps>$([MSBuild]::GetPathOfFileAbove('Directory.Build.props', '$(MSBuildProjectDirectory)'))</_ILWeaveUserProps>
  </PropertyGroup>
  <Import Project="$(_ILWeaveUserProps)" Condition="'$(_ILWeaveUserProps)' != ''" />
  <PropertyGroup>
    <_ILWeaveProjectId>$(MSBuildProjectName).$([MSBuild]::StableStringHash($(MSBuildProjectFullPath)))</_ILWeaveProjectId>
    <!-- The SDK leaves out only the folders that it writes to. -->
    <DefaultItemExcludes>$(DefaultItemExcludes);bin/**;obj/**</DefaultItemExcludes>
    <BaseIntermediateOutputPath>$(MSBuildThisFileDirectory)obj/$(_ILWeaveProjectId)/</BaseIntermediateOutputPath>
    <MSBuildProjectExtensionsPath>$(BaseIntermediateOutputPath)</MSBuildProjectExtensionsPath>
    <_ILWeaveUserHook>$(CustomBeforeMicrosoftCommonTargets)</_ILWeaveUserHook>
    <CustomBeforeMicrosoftCommonTargets>$(MSBuildThisFileDirectory)Paths.targets</CustomBeforeMicrosoftCommonTargets>
  </PropertyGroup>
</Project>
